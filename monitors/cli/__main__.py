from monitors.cli import main

main()
