# The heaptally command.
