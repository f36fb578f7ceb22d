"""OpenCV's own way from a photo to an embedding, with no protection and no check of the photo."""

import cv2
import numpy as np

TEMPLATE = np.array(
    [[38.2946, 51.6963], [73.5318, 51.5014], [56.0252, 71.7366], [41.5493, 92.3655], [70.7299, 92.2041]]
)


class OpenCvPipeline:
    """FaceDetectorYN on the whole photo, then the backbone in cv2.dnn."""

    def __init__(self, detector, backbone, mirror):
        self.finder = cv2.FaceDetectorYN.create(str(detector), "", (320, 320), score_threshold=0.6)
        self.network = cv2.dnn.readNetFromONNX(np.frombuffer(backbone.SerializeToString(), np.uint8))
        self.mirror = mirror

    def __call__(self, encoded):
        image = cv2.imdecode(np.frombuffer(encoded, np.uint8), cv2.IMREAD_COLOR)
        self.finder.setInputSize(image.shape[1::-1])
        faces = self.finder.detect(image)[1]
        if faces is None:
            return None
        transform = cv2.estimateAffinePartial2D(faces[0, 4:14].reshape(5, 2), TEMPLATE, method=cv2.LMEDS)[0]
        crop = cv2.warpAffine(image, transform, (112, 112))
        views = [crop, cv2.flip(crop, 1)] if self.mirror else [crop]
        self.network.setInput(cv2.dnn.blobFromImages(views, swapRB=True))
        embeddings = self.network.forward()
        total = (embeddings / np.linalg.norm(embeddings, axis=1, keepdims=True)).sum(axis=0)
        return total / np.linalg.norm(total)
