from twtick.cli.app import main

main()
