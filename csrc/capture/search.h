// The search for faces in one photo. It asks for the detector's outputs and never calls a runtime, so a
// binding may answer whenever it can:
//
//   for (Search search(width, height, choice); !search.done();) {
//     search.render(frame, 1, input);   // of the size that search.view() gives
//     search.see(run_detector(input));
//   }
#pragma once

#include <optional>
#include <vector>

#include "capture/closeup.h"
#include "capture/scan.h"

namespace privface {

// Which faces are wanted. Whoever wants the only face asks for all, and counts them. The numbers are
// those of the C library.
enum class Choice { kAll, kLargest, kCentral };

// Adds the face, unless it is among them already. Then the one that scores better stays.
void keep_distinct(std::vector<Detection>& faces, const Detection& face);

class Search {
 public:
  Search(int width, int height, Choice choice);

  // For video: only the first, coarse scan, at this turn, for faces other than the `known` ones.
  static Search glance(int width, int height, Choice choice, int turn, const std::vector<Detection>& known);

  bool done() const { return !closeup_ && views_.empty(); }
  View view() const { return closeup_ ? closeup_->view() : views_.back(); }

  // How many times smaller than the photo a frame may be for this view. A JPEG decodes faster so.
  double allowed_reduction() const;

  void render(const Frame& frame, int reduction, float* input);
  void see(const Outputs& outputs);

  // Once done: all faces from left to right, or the chosen one.
  std::vector<Detection> faces() const;

 private:
  bool start_closeup();
  bool start_closer_scan();
  void start_turned_scan();
  void start_scan(int turn, View::Light light);
  bool worth_a_look(const Detection& candidate) const;
  double rank(const Detection& face) const;
  const Detection* sure_face() const;

  Box photo_, busy_;
  double side_, first_step_;  // the photo's longer side, and the step of its first scan at each turn
  Choice choice_;
  bool glance_ = false;
  std::vector<int> tried_;   // turns
  Scan scan_{};              // the latest
  std::vector<View> views_;  // of that scan, still to look at
  std::vector<Detection> candidates_, examined_, faces_;
  std::optional<Closeup> closeup_;
};

}  // namespace privface
