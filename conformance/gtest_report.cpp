#include "conformance/gtest_report.h"

#include <algorithm>
#include <fstream>

#include "base/span.h"

namespace nnsl::conformance {
namespace {

using Results = Span<const Finished>;

struct Totals {
  size_t tests = 0, failures = 0, skipped = 0;
  double seconds = 0;

  explicit Totals(Results results) : tests(results.size()) {
    for (const Finished& result : results) {
      failures += !result.verdict.ok();
      skipped += result.isSkipped();
      seconds += result.duration / 1'000'000 / 1e3;
    }
  }
};

std::vector<Results> bySuite(Results results) {
  std::vector<Results> suites;
  for (const Finished *first = results.begin(), *end; first != results.end(); first = end) {
    end = std::find_if(first, results.end(), [&](const Finished& other) {
      return other.test->suite != first->test->suite;
    });
    suites.emplace_back(first, end - first);
  }
  return suites;
}

// Bytes outside printable ASCII, which XML may not be able to hold, become question marks.
std::string attribute(const char* name, const std::string& value) {
  std::string text = concat(" ", name, "=\"");
  for (const unsigned char letter : value) {
    const bool isMarkup = std::string_view("<>&\"\n").find(letter) != std::string_view::npos;
    text += isMarkup ? concat("&#", int{letter}, ";")
                     : std::string(1, letter < ' ' || letter > '~' ? '?' : letter);
  }
  return text + '"';
}

std::string xmlTotals(const std::string& name, Results results) {
  const Totals totals(results);
  return concat(attribute("name", name), " tests=\"", totals.tests, "\" failures=\"",
                totals.failures, "\" skipped=\"", totals.skipped,
                "\" disabled=\"0\" errors=\"0\" time=\"", totals.seconds, "\">\n");
}

void writeXml(std::ostream& out, Results all) {
  out << "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites" << xmlTotals("AllTests", all);
  for (const Results suite : bySuite(all)) {
    out << "  <testsuite" << xmlTotals(suite[0].test->suite, suite);
    for (const Finished& result : suite) {
      out << "    <testcase" << attribute("name", result.test->name)
          << attribute("classname", result.test->suite) << " status=\"run\""
          << attribute("result", result.isSkipped() ? "skipped" : "completed")
          << attribute("time", toString(Totals({&result, 1}).seconds)) << ">";
      if (!result.verdict.ok())
        out << "<failure" << attribute("message", result.verdict.error().message) << " type=\"\"/>";
      if (result.isSkipped())
        out << "<skipped" << attribute("message", result.verdict->skipReason) << "/>";
      out << "</testcase>\n";
    }
    out << "  </testsuite>\n";
  }
  out << "</testsuites>\n";
}

std::string jsonTotals(const std::string& name, Results results) {
  const Totals totals(results);
  return concat("{\"name\":", jsonString(name), ",\"tests\":", totals.tests,
                ",\"failures\":", totals.failures, ",\"disabled\":0,\"errors\":0,\"time\":\"",
                totals.seconds, "s\",");
}

void writeJson(std::ostream& out, Results all) {
  out << jsonTotals("AllTests", all) << "\"testsuites\":[";
  for (const Results suite : bySuite(all)) {
    out << (suite.begin() == all.begin() ? "\n" : ",\n") << jsonTotals(suite[0].test->suite, suite)
        << "\"testsuite\":[";
    for (const Finished& result : suite) {
      out << (&result == suite.begin() ? "\n" : ",\n")
          << "{\"name\":" << jsonString(result.test->name)
          << ",\"classname\":" << jsonString(result.test->suite)
          << ",\"status\":\"RUN\",\"result\":\"" << (result.isSkipped() ? "SKIPPED" : "COMPLETED")
          << "\",\"time\":\"" << Totals({&result, 1}).seconds << "s\"";
      if (!result.verdict.ok())
        out << ",\"failures\":[{\"failure\":" << jsonString(result.verdict.error().message)
            << ",\"type\":\"\"}]";
      out << "}";
    }
    out << "]}";
  }
  out << "]}\n";
}

}  // namespace

Result<void> writeReport(const std::string& request, const std::vector<Finished>& results) {
  const size_t colon = request.find(':');
  const std::string format = request.substr(0, colon);
  NNSL_CHECK(format == "xml" || format == "json", "there is no output format '", format, "'");
  std::string path =
      colon == std::string::npos ? "test_detail." + format : request.substr(colon + 1);
  if (path.empty() || path.back() == '/') path += "nnsl-conformance." + format;
  std::ofstream out(path);
  (format == "xml" ? writeXml : writeJson)(out, results);
  out.close();
  return out ? Result<void>() : systemError("cannot write ", path);
}

}  // namespace nnsl::conformance
