"""What every verb is given: the call, its caller, the services, and the guarded write."""
