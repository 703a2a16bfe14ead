"""What every way in and out derives from: settings, models, estimates and times. It loads no NumPy."""
