"""Removes what is no longer wanted. Rows go before their blobs, so no row names a missing one."""
