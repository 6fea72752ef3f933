"""The Dask graph, and the devices and clusters that it runs on."""
