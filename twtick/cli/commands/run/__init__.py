"""`twtick run`: one module a service, each with a Typer `app`."""

import pkgutil
from importlib import import_module

import typer

app = typer.Typer(name="run", help="Run a service until it is stopped.", no_args_is_help=True)
for _module in pkgutil.iter_modules(__path__):
    app.add_typer(import_module(f"{__name__}.{_module.name}").app)
