"""What can be rebuilt of a face from packets and signatures."""
