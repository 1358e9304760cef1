// A small service that works out the fees of three requests.

#include "fixture.h"

struct user {
    const char *name;
};

struct request {
    const struct user *user;
    int amount;
};

OPAQUE void charge(int fee) { KEEP(fee); }

OPAQUE int handle(const struct request *req) {
    int fee = req->amount / 10;
    charge(fee); // @charge
    return req->amount + fee;
}

int main(void) {
    struct user ada = {"Ada"}, grace = {"Grace"};
    struct request requests[] = {{&ada, 100}, {&grace, 250}, {&ada, 30}};
    for (size_t i = 0; i < COUNT(requests); i++)
        KEEP(handle(&requests[i]));
}
