# SPDX-License-Identifier: BSD-2-Clause
#
# What reading recordings, and the page of `report --html`, need to be built and tested.

PACKAGES_test += bzip2 xz-utils zip zstd chromium chromium-driver fonts-dejavu-core python3-selenium

# The assembler includes these, so the compiler does not list them.
$(BUILD)/user/output/html/html.o: $(wildcard $(addprefix user/output/html/*.,html css js))

DOC_FILES += docs/page.png
