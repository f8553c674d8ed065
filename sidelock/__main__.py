from sidelock.cli import main

main()
