"""What else leaks: faces rebuilt from packets and signatures, and who was trained on."""
