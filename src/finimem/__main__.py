from finimem.cli import main

main()
