"""From a site file to running Pis: credentials, the bundle, SD cards and upgrades."""
