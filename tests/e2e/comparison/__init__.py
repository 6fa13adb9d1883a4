"""The same clients and servers, directly and through a default retryd. It must give no fewer good answers."""
