"""Network plumbing that the client, the server and the anchors share."""
