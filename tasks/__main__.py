"""What the pool runs for each worker."""

import logging
import os

from configs.importing import quick_imports

if __name__ == "__main__":
    with quick_imports():
        from tasks.runtime.process import main
    status = main()
    logging.shutdown()
    os._exit(status)  # A normal exit would wait for an engine that hangs.
