// What g++ is timed on. With its headers, it is tens of thousands of lines.
#include <algorithm>
#include <map>
#include <string>
#include <vector>

std::vector<std::string> repeated_words(const std::vector<std::string> &words) {
    std::map<std::string, int> counts;
    for (const auto &word : words)
        counts[word]++;
    std::vector<std::string> repeated;
    for (const auto &[word, count] : counts)
        if (count > 1)
            repeated.push_back(word);
    std::reverse(repeated.begin(), repeated.end());
    return repeated;
}
