"""What tests share: real processes, outside programs and a stepped clock."""
