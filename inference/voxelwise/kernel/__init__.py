"""Model averaging under the g-prior, on columns and responses of unit length."""
