"""Plans the books that a request waits for, in other processes, so that polls stay quick."""
