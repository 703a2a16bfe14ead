"""What a sensor shows of itself: its pace, its repeats, its kind and its health."""
