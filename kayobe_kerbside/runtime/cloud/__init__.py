"""What the runtime asks Keystone and Nova, and the policy that judges their answers."""
