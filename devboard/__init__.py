"""A board over adb: deploying to it, and a virtual one to rehearse on."""
