// Charges memory to tenants, also when another thread does the work.
#include <heaptally.h>

#include <future>
#include <memory>
#include <string>
#include <vector>

static std::vector<std::string> uploads;

__attribute__((noinline)) static void store_upload(size_t bytes) {
    uploads.emplace_back(bytes, 'x');
}

static void handle_request(const char *tenant, size_t bytes) {
    heaptally::label_guard guard("tenant", tenant);
    std::shared_ptr<heaptally_labels> labels(heaptally_labels_capture(), heaptally_labels_free);
    auto job = std::async(std::launch::async, [=] {
        heaptally::label_guard adopted(labels.get());
        store_upload(bytes);
    });
    job.wait();
}

int main() {
    handle_request("acme", 96 << 20);
    handle_request("bolt", 32 << 20);
    return heaptally_dump("tenants.pb.gz");
}
