test -s src/a.txt
