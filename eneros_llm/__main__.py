from eneros_llm.cli import main

main()
