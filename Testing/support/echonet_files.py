"""A data set in EchoNet-Dynamic's format, made from the sample, with an invalid row of each kind."""

import cv2
import numpy as np

SPLITS = dict.fromkeys(("A", "B", "UNTRACED", "CORRUPT", "LATE", "TYPO"), "TRAIN") | {"C": "VAL", "D": "TEST"}
TRACED_FRAMES = (21, 3)


def shrink_frame(frame):
    return cv2.resize(frame[:, 40:280], (112, 112), interpolation=cv2.INTER_AREA)


def make_tracing(mask):
    """Return the long axis, followed by twenty chords."""
    rows = np.flatnonzero(mask.any(axis=1))
    chords = []
    for row in np.linspace(rows[0], rows[-1], 20).round().astype(int):
        columns = np.flatnonzero(mask[row])
        chords.append((columns[0] - 0.5, row, columns[-1] + 0.5, row))
    return [(*chords[0][:2], *chords[-1][:2]), *chords]


def make_echonet_masks(sample_analysis):
    return [shrink_frame(sample_analysis.cavity[frame].astype(np.float32)) > 0.5 for frame in TRACED_FRAMES]


def write_echonet(root, sample, masks):
    (root / "Videos").mkdir(parents=True)
    file_list_lines = ["FileName,EF,ESV,EDV,FrameHeight,FrameWidth,FPS,NumberOfFrames,Split"]
    tracing_lines = ["FileName,X1,Y1,X2,Y2,Frame"]
    for name, split in SPLITS.items():
        writer = cv2.VideoWriter(str(root / "Videos" / f"{name}.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 30, (112, 112))
        for frame in sample.frames:
            writer.write(cv2.cvtColor(shrink_frame(frame), cv2.COLOR_GRAY2BGR))
        writer.release()
        file_list_lines.append(f"{name},61.5,40,104,112,112,30,30,{split}")
    for name in sorted({*SPLITS, "UNLISTED"} - {"UNTRACED"}):
        for frame, mask in zip(TRACED_FRAMES[::-1], masks[::-1], strict=True):
            tracing_lines += [
                f"{name}.avi,{','.join(map(str, row))},{frame + 99 * (name == 'LATE')}" for row in make_tracing(mask)
            ]
    (root / "Videos" / "CORRUPT.avi").write_bytes((root / "Videos" / "A.avi").read_bytes()[:3000])
    (root / "FileList.csv").write_text("\n".join([*file_list_lines, "NO_EF,,1,2,112,112,30,30,TRAIN"]))
    (root / "VolumeTracings.csv").write_text("\n".join([*tracing_lines, "TYPO.avi,1,2,x,4,3"]))
    return root
