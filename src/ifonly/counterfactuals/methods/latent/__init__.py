"""The search in a latent space, and its autoencoder."""
