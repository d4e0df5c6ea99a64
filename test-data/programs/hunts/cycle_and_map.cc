// Two findings. open_session() loses a Session and its Connection, which point only to each other.
// audit() keeps adding to the global `audit_log`, which holds its blocks. `cache` is bounded.
#include <map>
#include <memory>
#include <string>
#include <unistd.h>
#include <vector>
struct Connection;
struct Session {
    virtual ~Session() = default;
    std::shared_ptr<Connection> connection;
    std::string user;
};
struct Connection {
    std::shared_ptr<Session> session;
    std::vector<char> buffer;
};
std::map<long, std::string> audit_log, cache;
[[gnu::noipa]] void open_session()
{
    std::shared_ptr<Session> session(new Session);
    session->user = std::string(40, 'u');
    session->connection = std::make_shared<Connection>(Connection{session, std::vector<char>(512)});
}
[[gnu::noipa]] void audit(long i)
{
    audit_log[i] = std::string(100, 'a');
}
[[gnu::noipa]] void remember(long i)
{
    cache[i] = std::string(2000, 'c');
    if (cache.size() > 100)
        cache.erase(cache.begin());
}
int main()
{
    for (long i = 0;; i++, usleep(5000))
        open_session(), audit(i), remember(i);
}
