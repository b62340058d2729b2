"""What shell text would run, for the policy's `command` rules. No I/O."""
