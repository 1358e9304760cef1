// C++ names and standard types, each with values that are plain to see in main().

#include <array>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#define OPAQUE __attribute__((noinline))
// Makes the optimiser keep a value, and believe that it is used.
#define KEEP(value) ({ asm volatile("" : : "r,m"(value) : "memory"); })

namespace shop {

enum class Tier { Basic, Gold };

struct Item {
    int id;
    std::string name;
};

struct Request {
    std::string path, query;
    std::string_view method;
    std::vector<int> counts;
    std::vector<Item> items;
    std::array<short, 3> codes;
    std::span<const int> window;
    std::optional<int> coupon, refund;
    std::unique_ptr<Item> gift;
    std::shared_ptr<Item> favourite;
    Tier tier;
};

struct Base {
    int region = 7;
    virtual ~Base() {}
};

struct Service : Base {
    int served;
    OPAQUE explicit Service(int served) : served(served) { KEEP(this); }
    OPAQUE ~Service() override { KEEP(this); }
    OPAQUE void handle(const Request &r, int qty);
    OPAQUE void handle(long ticket);
};

void Service::handle(const Request &r, int qty) { KEEP(this), KEEP(&r), KEEP(qty); }
void Service::handle(long ticket) { KEEP(this), KEEP(ticket); }

template <typename T> OPAQUE void weigh(T amount) { KEEP(amount); }

} // namespace shop

OPAQUE void handle(int unrelated) { KEEP(unrelated); }
OPAQUE void greet(std::string_view name, int times) { KEEP(name.data()), KEEP(name.size()), KEEP(times); }

volatile int one = 1;
const char *volatile words = "hello there";

int main() {
    shop::Request r{"/cart", "a query that is too long to be kept in place", "GET", {1, 2, 3},
                    {{1, "rope"}, {2, "lamp"}}, {{4, 5, 6}}, {}, 15, std::nullopt,
                    std::make_unique<shop::Item>(shop::Item{3, "map"}),
                    std::make_shared<shop::Item>(shop::Item{4, "pick"}), shop::Tier::Gold};
    r.window = std::span(r.counts).subspan(1);

    shop::Base *volatile base = new shop::Service(one + 10);
    auto *service = static_cast<shop::Service *>(base);
    service->handle(r, one);
    r.path = "/checkout", r.coupon.reset(), r.tier = shop::Tier::Basic, r.counts.clear();
    service->handle(r, one + 1);
    service->handle(one + 98L);
    delete base;

    shop::weigh(one + 4);
    shop::weigh(one + 5L);
    handle(one);
    greet({words, one + 4UL}, one + 2);
}
