// Keeps objects of every sort of class, each in a number of its own, and says "ready".
#include <cstdio>
#include <list>
#include <map>
#include <memory>
#include <stdexcept>
#include <string>
#include <unordered_map>
#include <vector>

namespace shop {
struct Item {
    virtual ~Item() = default;
};
struct Priced {
    virtual ~Priced() = default;
};
struct Book : Item, Priced {
    std::string title = std::string(200, 'b');
};
template <class T> struct Box : Item {
    T contents;
};
struct Plain {
    long numbers[12];
};
struct Stock {
    long numbers[30];
};
std::vector<std::unique_ptr<Item>> items;
std::list<Priced *> prices;
std::unordered_map<int, Plain *> by_number;
std::map<int, std::shared_ptr<Stock>> stock;
} // namespace shop

namespace {
struct Hidden : shop::Item {
    long numbers[8];
};
} // namespace

void *volatile complaint;

int main()
{
    using namespace shop;
    for (int i = 0; i < 11; i++)
        items.emplace_back(new Box<std::vector<std::string>>);
    for (int i = 0; i < 12; i++)
        items.emplace_back(new Hidden());
    for (int i = 0; i < 13; i++)
        prices.push_back(new Book);
    for (int i = 0; i < 14; i++)
        by_number[i] = new Plain();
    for (int i = 0; i < 15; i++)
        stock[i] = std::make_shared<Stock>();
    complaint = new std::out_of_range("");
    puts("ready");
    fflush(stdout);
    getchar();
}
