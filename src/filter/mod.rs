//! Bloom filters, free of the host, the clock and random sources.
