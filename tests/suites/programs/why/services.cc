// Small services on other people's libraries. Each has one mistake, unless a second argument
// makes it healthy.
#include <pugixml.hpp>
#include <re2/re2.h>
#include <unistd.h>
#include <yaml-cpp/yaml.h>

#include <functional>
#include <map>
#include <memory>
#include <string>
#include <vector>

static bool is_healthy;

struct Router {
    std::map<std::string, std::unique_ptr<RE2>> compiled;

    void route(int number) {
        for (int i = 0; i < 4; i++) {
            int tenant = is_healthy ? (number * 4 + i) % 200 : number * 4 + i;
            auto &pattern = compiled["/t" + std::to_string(tenant) + "/([a-z]+)/(\\d+)"];
            if (!pattern)
                pattern = std::make_unique<RE2>("/t" + std::to_string(tenant) + "/([a-z]+)/(\\d+)");
            RE2::FullMatch("/t" + std::to_string(tenant) + "/cart/12", *pattern);
        }
    }
};

struct Job {
    YAML::Node settings;
    std::function<void()> on_done;
};

static void start_job(int number) {
    std::string text;
    for (int i = 0; i < 20; i++)
        text += "step" + std::to_string(i) + ": {retries: " + std::to_string(number) + "}\n";
    auto job = std::make_shared<Job>();
    job->settings = YAML::Load(text);
    job->on_done = [job] { job->settings.reset(); };
    if (is_healthy)
        job->on_done = nullptr;
}

struct Reading {
    double values[16];
};

static std::vector<Reading> readings;

static void record_readings(int number) {
    pugi::xml_document document;
    document.load_string(("<r value='" + std::to_string(number) + "'/>").c_str());
    for (int i = 0; i < 300; i++)
        readings.push_back({{document.child("r").attribute("value").as_double()}});
}

static std::vector<std::unique_ptr<std::string>> keywords;

static void keep_keyword(const YAML::Node &word) {
    keywords.push_back(std::make_unique<std::string>(word.Scalar()));
}

// Once: it parses much, and keeps a little.
static void index_catalogue() {
    std::vector<std::unique_ptr<std::string>> words;
    YAML::Node word = YAML::Load("a word that is too long to lie inside the string");
    for (int i = 0; i < 1500000; i++) {
        words.push_back(std::make_unique<std::string>(word.Scalar()));
        if (i % 40 == 0)
            keep_keyword(word);
    }
}

int main(int argc, char **argv) {
    std::string name = argv[1];
    is_healthy = argc > 2;
    auto router = std::make_unique<Router>();
    if (name == "keywords")
        index_catalogue();
    for (int number = 0;; number++, usleep(10000)) {
        if (name == "re2")
            router->route(number);
        else if (name == "yaml")
            start_job(number);
        else if (name == "pugixml")
            record_readings(number);
    }
}
