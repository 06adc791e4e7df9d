"""The same job written as each framework recommends. None of this is part of twtick."""
