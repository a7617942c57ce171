"""The database, with every query, and blob storage.

Whatever changes a job's segments, chapters or leases first locks the job's row. That one rule keeps
counters right and transactions free of deadlocks.
"""
