"""A module per engine, each behind `protocol.Engine`."""
