from nightmoves.cli import main

main()
