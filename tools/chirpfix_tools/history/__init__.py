"""Reading the hub's history at a desk: choosing a stretch of it, and running it through the hub again."""
