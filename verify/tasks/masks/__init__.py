"""Task `masks`: 2D and 3D label images, scored by overlap and by the distance between surfaces."""
