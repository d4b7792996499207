"""One module for each format. `alerts.formats` lists them."""
