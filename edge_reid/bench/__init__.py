"""What this device can run, how fast and how well: `doctor`, `bench` and `report`."""
