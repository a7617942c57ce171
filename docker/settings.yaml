# docker-compose.yml gives this file to every process, unless SETTINGS_FILE names another.
# configs/defaults.yaml lists what it may hold.
