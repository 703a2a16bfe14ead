"""What senders write, turned into batches, and the records that they get back."""
