"""Each engine has a module here, and implements `protocol.Engine`."""
