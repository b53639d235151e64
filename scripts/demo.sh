# shellcheck shell=bash
# Task: demo             find the leak in a small service, from two dumps and with why
source scripts/common.sh
build

rm -rf build/demo
mkdir -p build/demo/dumps
gcc -O2 -g docs/examples/leaky_service.c -o build/demo/leaky_service
PATH=$PWD/build:$PATH
cd build/demo

# Prints a command as if it had been typed.
show() {
    printf '\n$ %s\n' "$*"
}

# wait_for FILE: waits until it is there and not empty.
wait_for() {
    until [[ -s $1 ]]; do
        kill -0 "$pid" # ends the demo if the service has died
        sleep 0.05
    done
}

# dump NUMBER
dump() {
    show "kill -RTMIN+12 $pid"
    kill -RTMIN+12 "$pid"
    wait_for "dumps/heaptally.leaky_service.$pid.$1.pb.gz"
}

show "heaptally run --signal RTMIN+12 --out dumps/ -- ./leaky_service &"
heaptally run --signal RTMIN+12 --out dumps/ -- ./leaky_service >service.log &
pid=$!
trap 'kill "$pid"' EXIT
wait_for service.log

dump 1
show "sleep 3"
sleep 3
dump 2
show "heaptally diff dumps/"
heaptally diff dumps/
show "heaptally why $pid"
heaptally why "$pid"
printf '\nThe dumps are in build/demo/dumps, and the service is docs/examples/leaky_service.c.\n'
