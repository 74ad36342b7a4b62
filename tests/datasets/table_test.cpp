#include <fmt/core.h>

#include "tests/datasets/files.hpp"

namespace reel::test {
namespace {

using namespace std::string_literals;

class Table : public Files {
 protected:
  data::Dataset read(std::string_view text, const data::LoadOptions& options = {}) const {
    return data::read(put("table.csv", text), options).train;
  }
  /// Twenty rows with a row number, two measurements, a colour and a label.
  std::string flowers(std::string text = "id,length,width,colour,species\n") const {
    for (int i = 0; i < 20; ++i) {
      text += fmt::format("{},{}.5,{},{},{}\n", i, i, i % 3, i % 4 == 0 ? "red" : "blue", i < 10 ? "iris" : "rose");
    }
    return put("flowers.csv", text);
  }
};

std::string as_utf16(std::string_view ascii) {
  std::string bytes = "\xFF\xFE";
  for (const char c : ascii) bytes += {c, '\0'};
  return bytes;
}

TEST_F(Table, ReadsEveryDialectAlike) {
  const std::string rows = "1.5,2000,cat\n-3,0.25,dog\n4,5,cat\n";
  const std::string clean = "a,b,kind\n" + rows;
  for (const std::string& text : {
           clean,
           rows,
           gzipped(clean),
           gzipped("a,b,kind\n") + gzipped(rows),
           as_utf16("a\tb\tkind\r\n1.5\t2000\tcat\r\n-3\t0.25\tdog\r\n4\t5\tcat"),
           "\xEF\xBB\xBF" + rows,
           "My pets\n\n" + clean + ",,\n  \n",
           "Exported,2024\nBy,me, at home,today\n" + clean,
           "# made by a script\n# a,b,kind\n" + rows,
           "a,b,kind\r1.5,2000,cat\r-3,0.25,dog\r\n4,5,cat\n"s,
           "sep=;\nA;B;KIND\n1,5;2.000;cat\n-3;0,25;dog\n4;5;cat\n"s,
           "1,5;2000;cat\n-3;0,25;dog\n4;5;cat\n"s,
           "a,b,kind\n\"1,5\",2000,cat\n-3,\"0,25\",dog\n4,5,cat\n"s,
           "a,b,kind\n1.5,\"2,000\",cat\n-3,.25,dog\n+4,5e0,cat\n"s,
           "a, b, kind,\n 1.5 , \"2000\", cat ,\n-3,0.25,dog\n4,5\xC2\xA0,\"cat\",\n"s,
           "a|b|kind\n1.5|2000|cat\n-3|0.25|dog\n4|5|cat\n"s,
           "  1.5  2000 cat\n -3    0.25 dog \n  4    5    cat\n"s,
           "\"a\" \"b\" \"kind\"\n\"1\" 1.5 2000 \"cat\"\n\"2\" -3 0.25 \"dog\"\n\"3\" 4 5 \"cat\"\n"s,
           ",0,1,2\n0,1.5,2000,cat\n1,-3,0.25,dog\n2,4,5,cat\n"s,
           "Unnamed: 0,PetId,Label,a,b\n0,17,cat,1.5,2000\n1,12,dog,-3,0.25\n2,99,cat,4,5\n"s,
       }) {
    SCOPED_TRACE(text);
    const data::Dataset dataset = read(text);
    EXPECT_TRUE(same_bits(dataset.inputs(), tensor({{1.5, 2000}, {-3, 0.25}, {4, 5}})));
    EXPECT_EQ(labels_of(dataset), (Strings{"cat", "dog", "cat"}));
  }
}

TEST_F(Table, NamesWhatItCannotRead) {
  const std::string top = "a,b,label\n1.5,2,cat\n3,4,dog\n";
  const std::vector<std::array<std::string, 3>> cases = {
      {top + "5,1x1,cat\n", "line 4", "\"1x1\""},
      {top + "5,NaN,cat\n", "(\"b\")", "missing"},
      {top + "5,inf,cat\n", "line 4", "not a number"},
      {top + "5,1e39,cat\n", "line 4", "too large"},
      {top + "5,6,\n", "(\"label\")", "missing"},
      {top + "5,6,Cat\n", "\"Cat\"", "letter case"},
      {top + "5,\"6,5\",cat\n", "\"6,5\"", "decimal mark"},
      {top + "5,6,\"cat\n7,8,dog\n", "line 4", "never closed"},
      {top + "5,6,\"cat\n7,8,\"dog\n", "line 4", "quote"},
      {top + "5,6,\"two\nlines\"\n7,8\n", "line 6", "this row has 2"},
      {top + "5,6,caf\xE9\n", "line 4", "UTF-8"},
      {"caf\xE9" + top, ".csv: the text", "UTF-8"},
      {top + "5,6\0,cat\n"s, "line 4", "zero byte"},
      {top + "5,6,c at.\n", "\"c at.\"", "\"cat\""},
      {"a,label\n1,0\n2,1\n3,0\n4,1\n5,0\n6,#REF!\n7,0\n8,1\n9,0\n9,1\n", "line 7", "#REF!"},
      {"about 1,2,3,0\n4,5,6,1\n7,8,9,0\n", "line 1", "about 1"},
      {top + top, "line 4", "\"a\""},
      {"a,b,label\n1,5,2,5,cat\n3,5,4,5,dog\n", "line 2", "decimal comma"},
      {"a,label\n1,5,cat\n3,5,dog\n", "line 2", "decimal comma"},
      {"a;label\n1.234;cat\n567;dog\n", "1.234 or 1234", "--decimal"},
      {"a,label\n12%,cat\n15%,dog\n", "\"12%\"", "--ignore"},
      {"a,b,label\ncm,cm,\n1,2,cat\n3,4,dog\n", "line 2", "\"cm\""},
      {"1,unknown,cat\n3,4,dog\n5,6,cat\n", "line 1", "\"unknown\""},
      {"label,a\ncat,1\ndog,2\nTotal,3\n", "line 4", "totals"},
      {"a,b,c\n1,2,0\n3,4,1\n", "--label", "\"c\""},
      {"0,2.5,0\n1,4.5,1\n0,6.5,1\n1,8.5,0\n", "--label", "last"},
      {"x,y,z\n1,2,0\n3,4,1\n", "--label", "\"z\""},
      {"a,target\n1,0.5\n2,0.7\n", "continuous", "--task regression"},
      {"a,label\n1,cat\n2,cat\n", "\"cat\"", "nothing to learn"},
      {"a,label\n1,cat\n2,dog\n", "2 rows", "too few"},
      {"", "table.csv", "empty"},
  };
  for (const auto& one : cases) {
    EXPECT_TRUE(throws(ErrorCode::BadFile, [&] { data::load(put("table.csv", one[0])); }, {one[1], one[2]})) << one[0];
  }
}

TEST_F(Table, TakesYearsForColumnNamesAndPointsOutAClassOfOne) {
  const std::string text = "1990,1995,2000,2005,2010,kind\n1,2,4,8,9,up\n2,3,4,8,9,up\n9,4,3,2,1,down\n";
  const data::Splits splits = data::load(put("years.csv", text));
  EXPECT_EQ(splits.train.preprocessing.classes, (Strings{"down", "up"}));
  EXPECT_NE(data::describe(splits).find("only one example: \"down\""), std::string::npos);
}

TEST_F(Table, TakesTheLabelTheIgnoredColumnsAndTheDecimalMarkFromOptions) {
  const std::string text = "Size;Day of sale;Grade\n1.234;2024-01-05;10\n567;2024-01-06;2\n";
  for (const char* label : {"grade", "3", "last"}) {
    const data::Dataset dataset = read(text, {.label = label, .ignore = {"day_of_sale"}, .decimal = ','});
    EXPECT_TRUE(same_bits(dataset.inputs(), tensor({{1234}, {567}})));
    EXPECT_EQ(dataset.preprocessing.classes, (Strings{"2", "10"}));
  }
  EXPECT_TRUE(throws(ErrorCode::InvalidArgument, [&] { read(text, {.label = "price"}); }, {"\"price\"", "\"Grade\""}));
}

TEST_F(Table, ReadsRecordsThatStraddleItsBuffersAndValuesThatOutgrowBytes) {
  std::string text = "a,b,label\r\n";
  std::vector<float> want;
  for (int i = 0; i < 60'000; ++i) {
    for (const int value : {i % 256, i / 100}) want.push_back(static_cast<float>(value));
    text += fmt::format("{},{},{}\r\n", i % 256, i / 100, i % 3 == 0 ? "\"x\r\n\"\"y\"" : "z");
  }
  const data::Dataset dataset = read(text);
  EXPECT_TRUE(same_bits(dataset.inputs(), tensor(want, {60'000, 2})));
  EXPECT_EQ(dataset.preprocessing.classes, (Strings{"x\r\n\"y", "z"}));
  EXPECT_TRUE(throws(ErrorCode::BadFile, [&] { read(text + "1,2"); }, {"line 80002"}));
}

TEST_F(Table, FindsTheLabelOfPixelsThatAreSortedByIt) {
  std::string pixels;
  for (int i = 0; i < 256; ++i) pixels += i == 100 ? "200," : "0,";
  std::string text;
  for (int row = 0; row < 600; ++row) text += pixels + (row < 500 ? "0\n" : "7\n");
  const data::Dataset dataset = read(text);
  EXPECT_EQ(dataset.stored_inputs().shape(), Shape(600, 1, 16, 16));
  EXPECT_EQ(dataset.stored_inputs().span<std::uint8_t>()[599 * 256 + 100], 200);
  EXPECT_EQ(dataset.preprocessing.classes, (Strings{"0", "7"}));
}

TEST_F(Table, SpreadsCategoriesAndSaysWhatItUnderstood) {
  const std::vector<float> raw = data::read(flowers()).train.inputs().to_vector<float>();
  EXPECT_EQ(std::vector(raw.begin(), raw.begin() + 8), (std::vector<float>{0.5, 0, 1, 0, 1.5, 1, 0, 1}));
  const std::string description = data::describe(data::load(flowers()));
  for (const char* fact : {"16 for training, 4 for testing", "4 values a row, standardised", "2: \"iris\", \"rose\"",
                           "label: column 5 (\"species\")", "not an input: column 1 (\"id\")", "\"red\", \"blue\""}) {
    EXPECT_NE(description.find(fact), std::string::npos) << fact << " in:\n" << description;
  }
}

TEST_F(Table, BringsNewRowsToTheTrainedForm) {
  const data::Dataset train = data::load(flowers(), {.split = {.test_fraction = 0}}).train;
  const data::Preprocessing& form = train.preprocessing;
  const std::vector<float> all = train.inputs().to_vector<float>();
  const Tensor row_13 = tensor(std::vector(all.begin() + 52, all.begin() + 56), {1, 4});
  for (const char* text : {"Colour;notes;WIDTH;length\nBlue;;1;13,5\n", "13.5,1,blue\n", "7,13.5,1,blue\n",
                           "7,13.5,1,blue,rose\n", "length,width,colour,species\n13.5,1,blue,\n"}) {
    EXPECT_TRUE(same_bits(data::load_inputs(put("new.csv", text), form).inputs(), row_13)) << text;
  }
  const std::string header = "species,length,width,colour\n";
  EXPECT_EQ(data::load_labelled(put("new.csv", header + "Rose,13.5,1,blue\n"), form).targets().item(), 1);
  for (const auto& one : {std::pair{header + "tulip,1,1,blue\n", "\"tulip\""},
                          {header + "rose,1,1,green\n", "\"green\""},
                          {"species,length,colour\nrose,1,red\n", "\"width\""},
                          {"length,width,colour\n1,1,red\n", "--label"},
                          {"1,2\n", "2 columns"}}) {
    EXPECT_TRUE(
        throws(ErrorCode::BadFile, [&] { data::load_labelled(put("new.csv", one.first), form); }, {one.second}));
  }
}

TEST_F(Table, ScalesATestFileAndRegressionTargetsFromTheTrainingFile) {
  put("houses/train.csv", "area,price\n1,100\n5,300\n");
  put("houses/test.csv", "price,area\n500,103\n");
  const auto [train, test] = data::load(folder / "houses", {.task = data::Task::regression, .label = "2"});
  EXPECT_TRUE(same_bits(train.targets(), tensor({{-1}, {1}})));
  EXPECT_EQ(test.inputs().item(), 50);
  EXPECT_EQ(test.targets().item(), 3);
}

TEST_F(Table, RefusesWhatIsPastALimit) {
  std::string classes = "a,label\n";
  for (int i = 0; i <= 100'000; ++i) classes += fmt::format("1,c{}\n", i);
  for (const auto& one : {std::pair{std::string(500'001, ',') + "1\n", "columns"},
                          {"a,label\n1,x\n2,\"" + std::string(33 << 20, 'y'), "16 MiB"},
                          {std::string(17 << 20, '1'), "16 MiB"},
                          {classes, "100000"}}) {
    EXPECT_TRUE(throws(ErrorCode::LimitExceeded, [&] { read(one.first); }, {one.second}));
  }
}

}  // namespace
}  // namespace reel::test
