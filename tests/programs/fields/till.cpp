// Keeps blocks in libstdc++'s containers and smart pointers, each of a size of its own.
#include <deque>
#include <list>
#include <map>
#include <memory>
#include <string>
#include <unordered_map>
#include <vector>

#include "steer.h"

namespace shop {
template <int N>
struct Padded {
    std::string note = std::string(N + 300, 'x');
    char rest[N];
};
struct Refund : Padded<64> {};
struct alignas(16) Price : Padded<128> {};
struct Visit : Padded<192> {};
struct Job : Padded<480> {};
struct Account {
    std::vector<int> history = std::vector<int>(238);
};

struct Payment {
    virtual ~Payment() = default;
};
struct Card : Payment {
    char rest[40];
    std::unique_ptr<char[]> token = std::make_unique<char[]>(888);
};

struct Till {
    long takings;
    std::unordered_map<int, Refund> refunds;
    std::map<int, Price> prices;
    std::list<Visit> visits;
    std::deque<Job> jobs;
    std::vector<std::shared_ptr<Account>> accounts;
    std::vector<std::unique_ptr<Payment>> payments;
};
}  // namespace shop

shop::Till till;

SITE static void fill() {
    for (int n = 0; n < 300; n++) {
        till.refunds[n];
        till.prices[n];
        till.visits.emplace_back();
        till.jobs.emplace_back();
        till.accounts.push_back(std::make_shared<shop::Account>());
        till.payments.push_back(std::make_unique<shop::Card>());
    }
}

int main() {
    fill();
    struct {
        long count;
        std::vector<std::string> names;
    } queue{0, std::vector<std::string>(300, std::string(710, 'x'))};
    keep(&queue);
    say("ready");
    while (getchar() != EOF) keep(&queue);
}
