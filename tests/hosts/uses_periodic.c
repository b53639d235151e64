// Checks the periodic calls from the inside. Run it at rate 1.
#define HEAPTALLY_OPTIONAL
#include "heaptally.h"
#include "tests/hosts/host.h"

#include <semaphore.h>
#include <stdatomic.h>
#include <sys/wait.h>
#include <unistd.h>

static sem_t progress, release;
static atomic_int slow_calls_finished, own_stop_calls;
static heaptally_periodic *_Atomic stops_itself;

static void post_when_grown(const heaptally_snapshot *snapshot, void *semaphore) {
    if (heaptally_snapshot_total(snapshot, HEAPTALLY_INUSE_SPACE) >= 50000000)
        sem_post(semaphore);
}

static void slow(const heaptally_snapshot *snapshot, void *context) {
    CHECK(snapshot && !context);
    if (slow_calls_finished == 0) {
        sem_post(&progress);
        sem_wait(&release);
    }
    usleep(50000);
    slow_calls_finished++;
}

static void stop_on_third(const heaptally_snapshot *snapshot, void *context) {
    CHECK(snapshot && !context);
    if (stops_itself && ++own_stop_calls == 3) {
        heaptally_periodic_stop(stops_itself);
        CHECK(heaptally_snapshot_site_count(snapshot) > 0);
        sem_post(&progress);
    }
}

int main(void) {
    sem_t grown;
    sem_init(&grown, 0, 0);
    sem_init(&progress, 0, 0);
    sem_init(&release, 0, 0);
    CHECK(!heaptally_periodic_start(0, slow, NULL) && errno == EINVAL);

    heaptally_periodic *stuck = heaptally_periodic_start(1, slow, NULL);
    sem_wait(&progress);
    pause_at("a callback is stuck");
    heaptally_periodic *watcher = heaptally_periodic_start(1, post_when_grown, &grown);
    keep(malloc(50000000));
    sem_wait(&grown);

    if (fork() == 0) {
        heaptally_periodic_stop(stuck);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0 && status == 0);
    heaptally_periodic_stop(watcher);

    sem_post(&release);
    heaptally_periodic_stop(stuck);
    int finished = slow_calls_finished;
    CHECK(finished >= 1);

    stops_itself = heaptally_periodic_start(1, stop_on_third, NULL);
    sem_wait(&progress);
    usleep(100000);
    CHECK(own_stop_calls == 3 && slow_calls_finished == finished);
}
