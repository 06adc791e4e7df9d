"""A recorder of Taiwan's markets that can prove its record is complete."""
