.PHONY: chaos

chaos: $(READY) ## Inject 200 faults and check that nothing is lost
	$(BIN)/python -m tests.chaos $(ARGS)
