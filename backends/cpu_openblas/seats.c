#include "seats.h"

#include <pthread.h>
#include <stddef.h>
#include <sys/mman.h>

/* Its buffers have 128 MiB on x86-64, and fewer elsewhere. */
enum { BUFFER_BYTES = 130 << 20 };

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t left = PTHREAD_COND_INITIALIZER;
static int most_seats = 1;
static int seats, taken;

void seats_limit(int count)
{
    pthread_mutex_lock(&mutex);
    most_seats = count > 1 ? count : 1;
    pthread_mutex_unlock(&mutex);
}

static bool has_room_for(int buffers)
{
    size_t size_bytes = (size_t)buffers * BUFFER_BYTES;
    void *trial = mmap(NULL, size_bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    return trial != MAP_FAILED && munmap(trial, size_bytes) == 0;
}

/* Those who sit already may not have mapped their buffers yet, so the room must be there for all. */
static void add_seat(void)
{
    if (has_room_for(seats + 1)) {
        seats++;
    } else if (seats) {
        most_seats = seats;
    }
}

bool seat_take(void)
{
    pthread_mutex_lock(&mutex);
    if (taken == seats && seats < most_seats) add_seat();
    while (seats && taken == seats) pthread_cond_wait(&left, &mutex);
    bool is_seated = seats > 0;
    taken += is_seated;
    pthread_mutex_unlock(&mutex);
    return is_seated;
}

void seat_leave(void)
{
    pthread_mutex_lock(&mutex);
    taken--;
    pthread_cond_signal(&left);
    pthread_mutex_unlock(&mutex);
}
