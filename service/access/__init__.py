"""Decides who may use the service."""
