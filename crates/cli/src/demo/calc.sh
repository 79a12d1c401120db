add() { echo $(($1 + $2)); }
half() { echo $(($1 / 2)); }
